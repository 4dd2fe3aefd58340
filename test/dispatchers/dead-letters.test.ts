/** What `holdfast dead-letters` advises when it cannot reach a queue. */
import { expect, it } from 'vitest';
import { connect, explain } from '../../src/cli/dead-letters/connect.ts';
import { identityFault } from '../../src/queues/sqs/identity.ts';
import { SimulatedApi } from '../../src/sandbox/simulated/api.ts';
import { SimulatedServer } from '../../src/sandbox/simulated/server.ts';
import { ManualClock } from '../support/clock.ts';

const OPTIONS = { secret: true };

it.each(['media', 'spark-operator'])('names the Secret that is missing from %s', async (namespace) => {
  const api = new SimulatedApi(new SimulatedServer(new ManualClock()));
  const dispatcher = { metadata: { namespace }, spec: { source: { secretName: 'login' } } };
  const error = await connect(api, dispatcher, OPTIONS).catch((thrown) => thrown);
  expect(explain(error, OPTIONS)).toMatch(/^There is no Secret login in .*add --no-secret/s);
});

it("speaks of the user's AWS identity, not the operator's", () => {
  const error = identityFault({ name: 'CredentialsProviderError' }, {});
  expect(explain(error, OPTIONS)).toMatch(/^no AWS credentials were found for you/);
});

it('does not advise a port-forward when it is STS that cannot be reached', () => {
  const error = identityFault({ code: 'ECONNRESET' }, {});
  expect(explain(error, OPTIONS)).toBe('STS did not give you AWS credentials: ECONNRESET.');
});
