/** What happened to a job, in order, beside its timeline. */
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { plural } from '../../util/text.ts';
import type { EndingGroup, Picture } from '../model/shapes.ts';
import { Icon, More } from './parts.tsx';
import { Advice } from './verdict-panel.tsx';
import { clock, moment } from './words.ts';

const PAGE = 50;

function Entry({ endingGroup, isLong }: { endingGroup: EndingGroup; isLong: boolean }): VNode {
  const { at, title, text, outcome, pods, members } = endingGroup;
  return (
    <>
      <Icon outcome={outcome} healing={endingGroup.healing} />
      <strong>
        {title} {pods > 1 && <span class="faint">× {plural(pods, 'pod')}</span>}
      </strong>
      <time>{at === undefined ? 'time unknown' : isLong ? moment(at) : clock(at)}</time>
      {members && <span class="members">{members}</span>}
      <span class="text">{text}</span>
    </>
  );
}

export function Story({ picture, onOpen }: { picture: Picture; onOpen: (attempt: string) => void }): VNode {
  const { endingGroups, findings, span: [from, to] = [0, 0] } = picture;
  const [limit, setLimit] = useState(PAGE);
  const isLong = to - from > 86_400_000;
  return (
    <aside class="card side" aria-label="What happened">
      <h2>What happened</h2>
      {findings.slice(0, limit).map(({ object, message, ...advice }) => (
        <div class="finding">
          <p>
            <strong>{object?.replace('/', ' ')}</strong> {message}
          </p>
          <Advice {...advice} />
        </div>
      ))}
      {endingGroups.length === 0 && <p class="faint">No pod is known to have ended badly.</p>}
      <ol class="story">
        {endingGroups.slice(0, limit).map((endingGroup, i) => {
          const { attempt } = endingGroup;
          const entry = <Entry endingGroup={endingGroup} isLong={isLong} />;
          return (
            <li key={attempt ?? endingGroup.removedNode ?? i}>
              {attempt ? (
                <button type="button" class="entry" onClick={() => onOpen(attempt)}>
                  {entry}
                </button>
              ) : (
                <div class="entry">{entry}</div>
              )}
            </li>
          );
        })}
      </ol>
      <More
        left={Math.max(endingGroups.length, findings.length) - limit}
        onClick={() => setLimit(limit + PAGE)}
      />
    </aside>
  );
}
