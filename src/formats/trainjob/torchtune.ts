/** A TrainJob whose command is just `tune run` leaves the recipe and its configuration to Trainer. */
import type { TrainJobSpec } from './schema.ts';

/** Where the initializers put their files, and where the results go. */
const RUNTIME_PATHS = /^(?:output_dir|tokenizer\.(?:path|merges_file)|checkpointer\.checkpoint_dir)=/;

interface Size {
  nodes: number;
  processes: number | string;
  gpus: number;
  endpoint: string;
}

export const isTorchTune = ({ trainer }: TrainJobSpec): boolean =>
  trainer?.command?.length === 2 && trainer.command.join(' ') === 'tune run';

function methodOf(args: string[]): 'full' | 'lora' | 'qlora' {
  const isOn = (key: string): boolean => args.some((arg) => arg.toLowerCase().trim() === `model.${key}=true`);
  if (isOn('quantize_base') && !isOn('use_dora')) return 'qlora';
  return args.some((arg) => arg.includes('model.lora_attn_modules')) ? 'lora' : 'full';
}

export function torchTuneCommand(
  { runtimeRef, trainer }: TrainJobSpec,
  runtimeCommand: string[],
  { nodes, processes, gpus, endpoint }: Size,
): string[] {
  // As in torchtune-llama3.2-1b.
  const [, family = '', size = ''] = runtimeRef.name.split('-');
  const method = methodOf(trainer?.args ?? []);
  const isSingle = nodes === 1 && (processes === 1 || gpus === 1);
  const recipe = `${method === 'full' ? 'full' : 'lora'}_finetune_${isSingle ? 'single_device' : 'distributed'}`;
  const variant = isSingle ? '_single_device' : nodes > 1 ? '_multinode' : '';
  const config = `${family.replaceAll('.', '_')}/${size.toUpperCase()}_${method}${variant}`;
  const meets = nodes > 1 || (typeof processes === 'number' ? processes : gpus) > 1;
  return [
    'tune',
    'run',
    ...(meets ? [`--rdzv_endpoint=${endpoint}`] : []),
    recipe,
    '--config',
    config,
    ...runtimeCommand.filter((word) => RUNTIME_PATHS.test(word)),
  ];
}
