import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Verdict } from '../../api/verdict.ts';
import type { Picture } from '../model/shapes.ts';
import { withQuery } from './address.ts';
import { request, useFeed, useNow } from './feeds.ts';
import { isUnfinished, JobView } from './job-view.tsx';
import { FeedNotice } from './parts.tsx';

interface Job {
  path: string;
  uid?: string;
}

/** Asks again with each new picture, since late evidence can improve a verdict. */
function useLiveVerdict(
  { path, uid }: Job,
  picture: Picture,
  attempt: string | undefined,
): Verdict | undefined {
  const [known, setKnown] = useState<{ attempt: string; verdict: Verdict | null }>();
  useEffect(() => {
    const leaving = new AbortController();
    if (attempt !== undefined) {
      request(withQuery(`/api${path}/verdict`, { uid, attempt }), leaving.signal)
        .then(async (response) => setKnown({ attempt, verdict: (await response.json()) as Verdict | null }))
        // The feed reports a lost connection.
        .catch(() => {});
    }
    return () => leaving.abort();
  }, [path, uid, picture, attempt]);
  return known?.attempt === attempt ? (known?.verdict ?? undefined) : undefined;
}

export function LiveJob({ path, uid }: Job): VNode {
  const feed = useFeed<Picture>(withQuery(`/api${path}`, { uid }));
  const picture = feed.data;
  const isMoving = useMemo(() => picture !== undefined && isUnfinished(picture), [picture]);
  const now = useNow(isMoving && !feed.problem);
  return (
    <main class="filled">
      <FeedNotice feed={feed} />
      {picture && (
        <JobView
          picture={picture}
          asOf={now}
          useVerdict={(attempt) => useLiveVerdict({ path, uid }, picture, attempt)}
        />
      )}
    </main>
  );
}
