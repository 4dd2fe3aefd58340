import type { Command } from 'commander';
import { filesOption, outputOption, withExamples } from '../common/options.ts';
import { type DataFormat, warn } from '../common/output.ts';
import { printWorkloads } from '../common/print-workloads.ts';

interface ConvertOptions {
  filename: string[];
  output?: DataFormat;
}

async function convert({ filename, output }: ConvertOptions): Promise<void> {
  const { loadWorkloads } = await import('../common/manifests.ts');
  const workloads = await loadWorkloads(filename);
  workloads.warnings.forEach(warn);
  printWorkloads(workloads, output);
}

export function addConvertCommand(program: Command): void {
  const command = program
    .command('convert')
    .description(
      'print the Runs and Dispatchers that manifests become, and the objects they need; needs no cluster',
    )
    .addOption(filesOption('a manifest or a folder of them').makeOptionMandatory())
    .addOption(outputOption())
    .action(convert);
  withExamples(command, 'holdfast convert -f job.yaml', 'kubectl get job pi -o yaml | holdfast convert -f -');
}
