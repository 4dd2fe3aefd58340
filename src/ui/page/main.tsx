/** The page's entry: a file shows the job that it holds, and the live page goes by its address. */
import { render, type VNode } from 'preact';
import type { Snapshot } from '../model/shapes.ts';
import { useAddress } from './address.ts';
import { takeKey } from './feeds.ts';
import { FleetView } from './fleet-view.tsx';
import { JobView } from './job-view.tsx';
import { JobsView } from './jobs-view.tsx';
import { LiveJob } from './live-job.tsx';
import { moment, zoneAt } from './words.ts';
import './theme.css';
import './views.css';
import './timeline.css';

function LivePage(): VNode {
  const { path, settings } = useAddress();
  const isFleet = path === '/fleet';
  const isJob = /^\/jobs(\/\w[\w.%-]*){3}$/.test(path);
  const { uid } = settings;
  return (
    <>
      <nav>
        <strong>Holdfast</strong>
        <a href="#/" aria-current={isFleet ? undefined : isJob || 'page'}>
          Jobs
        </a>
        <a href="#/fleet" aria-current={isFleet ? 'page' : undefined}>
          Fleet
        </a>
      </nav>
      {isJob ? (
        <LiveJob key={`${path} ${uid}`} path={path} uid={uid} />
      ) : isFleet ? (
        <FleetView />
      ) : (
        <JobsView />
      )}
    </>
  );
}

function FilePage({ picture, verdicts, takenAt }: Snapshot): VNode {
  return (
    <>
      <nav>
        <strong>Holdfast</strong>
        <span class="faint">
          {takenAt ? `As of ${moment(takenAt)} ${zoneAt(takenAt)}` : 'Drawn from dumps and logs'}
        </span>
      </nav>
      <main class="filled">
        <JobView picture={picture} asOf={takenAt} useVerdict={(attempt = '') => verdicts[attempt]} />
      </main>
    </>
  );
}

const snapshot = document.getElementById('snapshot')?.textContent;
const root = document.getElementById('page');
if (!snapshot) {
  takeKey();
  addEventListener('hashchange', takeKey);
}
if (root) render(snapshot ? <FilePage {...(JSON.parse(snapshot) as Snapshot)} /> : <LivePage />, root);
