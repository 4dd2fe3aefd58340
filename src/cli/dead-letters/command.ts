import { type Command, InvalidArgumentError } from 'commander';
import { allowQueueOption } from '../common/allow-queue-option.ts';
import { addCommand, commaList, outputOption } from '../common/options.ts';
import type { DeadLettersOptions } from './action.ts';

function address(text: string): string {
  if (!/^([-\w.]+|\[[\da-f:]+\]):\d+$/i.test(text) || !URL.canParse(`redis://${text}`))
    throw new InvalidArgumentError('It must be HOST:PORT.');
  return text;
}

export function addDeadLettersCommand(program: Command): void {
  const allowQueue = allowQueueOption();
  allowQueue.description =
    'let your own credentials be used on this HOST[:PORT] or queue URL prefix; may be repeated';
  addCommand(
    program,
    'dead-letters',
    "list a Dispatcher's failed messages, or send them back to its queue",
    'holdfast dead-letters captions',
    'holdfast dead-letters captions --replay',
    'holdfast dead-letters captions --address 127.0.0.1:6379 -o json',
  )
    .argument('<dispatcher>', 'a Dispatcher')
    .option('--replay', 'send each one back as it first was, and remove it from the dead letters')
    .option('--id <ids>', 'only these, as a,b; may be repeated', commaList)
    .option('--address <host:port>', 'reach the queue here, as through kubectl port-forward', address)
    .option(
      '--no-secret',
      "use your own AWS identity, or $REDIS_USERNAME and $REDIS_PASSWORD, instead of the Dispatcher's Secret",
    )
    .addOption(allowQueue)
    .addOption(outputOption())
    .action(async (name: string, options: DeadLettersOptions) =>
      (await import('./action.ts')).deadLetters(name, options),
    );
}
