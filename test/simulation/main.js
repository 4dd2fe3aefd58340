import { setFlagsFromString } from 'node:v8';
import { Command, InvalidArgumentError, Option } from 'commander';
import { withBundle } from './bundle.js';
import { MUTATIONS } from './mutations.js';

function wholeNumber(text) {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const options = new Command('npm run simulate --')
  .description('Runs the operator on a simulated cluster under seeded faults, and checks its promises.')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 1000)
  .option('--from <seed>', 'the first of them', wholeNumber, 1)
  .option('--replay <seed>', 'run one seed, and print every fault, request and write', wholeNumber)
  .addOption(new Option('--mutate <name>', 'break the operator first').choices(Object.keys(MUTATIONS)))
  .option('--only <faults>', 'make these faults frequent, and leave out the rest (a;b)', (text) =>
    text.split(';'),
  )
  .addOption(
    new Option('--kind <kind>', 'submit only Jobs, packed work, or Runs of one scope').choices([
      'Job',
      'Packed',
      'Pod',
      'Group',
      'ByRule',
    ]),
  )
  .option('--steady', 'leave the operator and its requests alone')
  .option('--bail', 'stop at the first seed that fails, or that fails as the mutation should')
  .option('--json', 'print each result as a line of JSON')
  .parse()
  .opts();

async function runSeeds(simulate) {
  const { replay, json, bail, only, kind, steady, says = '' } = { ...MUTATIONS[options.mutate], ...options };
  const [first, count] = replay === undefined ? [options.from, options.seeds] : [replay, 1];
  const began = performance.now();
  let [ran, failed] = [0, 0];
  const summary = () =>
    `${ran} run, ${failed} failed, ${(ran / ((performance.now() - began) / 1000)).toFixed(1)} seeds a second`;
  while (ran < count) {
    const result = await simulate(first + ran++, {
      only,
      kind,
      steady,
      trace: replay === undefined ? undefined : console.log,
    });
    if (result.problem) failed++;
    if (json) console.log(JSON.stringify(result));
    else if (result.problem) console.log(`seed ${result.seed}: ${result.problem}`);
    if (bail && result.problem?.includes(says)) break;
    if (ran % 1000 === 0 && ran < count) console.error(summary());
  }
  console.error(summary());
  return failed;
}

// Most of what a seed allocates dies young, and most of its errors are expected ones.
setFlagsFromString('--semi-space-growth-factor=16');
if (options.replay === undefined) Error.stackTraceLimit = 0;

const mutations = options.mutate ? [MUTATIONS[options.mutate]] : [];
const { simulate } = await withBundle(mutations, (url) => import(url));
process.exitCode = (await runSeeds(simulate)) > 0 ? 1 : 0;
