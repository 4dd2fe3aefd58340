import { actorOf, nameOf } from './actors.ts';
import type { Fact } from './clues.ts';
import type { ApiRequest } from './evidence.ts';

export function requestFact(request: ApiRequest): Fact {
  const { action, resource, name, outcome, taints } = request;
  const target = name ? `${resource.replace(/s$/, '')} ${name}` : `a collection of ${resource}`;
  const verb = action === 'deactivate' ? 'deactivate the Workload of' : action;
  const keys = taints?.length ? ` with ${taints.map((key) => `${key}:NoExecute`).join(', ')}` : '';
  const answer = { attempted: '', succeeded: ', which was granted', refused: ', which was refused' }[outcome];
  return {
    source: outcome === 'attempted' ? 'witness' : 'audit',
    at: request.at,
    text: `${nameOf(actorOf(request))} asked to ${verb} ${target}${keys}${answer}`,
  };
}
