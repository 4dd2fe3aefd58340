/** The real Prometheus and Alertmanager, with the repository's rules and example, and a server that stands for Slack. */
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { stringify } from 'yaml';
import { which } from '../../src/sandbox/programs/path.ts';
import { root } from '../support/needs.ts';
import { freePort, launch } from '../support/queue-servers.ts';
import { ALERTS_FILE } from './support.ts';

const [prometheus, alertmanager] = ['prometheus', 'prometheus-alertmanager'].map((name) =>
  which(name, process.env.PATH),
);

export const HAS_ALERTING = Boolean(prometheus && alertmanager);

const on = (...ports: number[]) => [{ targets: ports.map((port) => `127.0.0.1:${port}`) }];

export async function startAlerting(operators: number[], onFinished) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
  onFinished(() => rmSync(folder, { recursive: true }));
  const write = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };

  const posts = [];
  const slack = createServer((request, response) => {
    void json(request).then(({ attachments: [{ title, text }] }) => {
      posts.push({ channel: request.url.slice(1), title, text });
      return response.end('ok');
    });
  });
  await once(slack.listen(0, '127.0.0.1'), 'listening');
  onFinished(() => void slack.close());
  for (const channel of ['platform', 'research'])
    write(channel, `http://127.0.0.1:${slack.address().port}/${channel}`);

  const serve = async (program: string, config: string, ...flags: string[]) => {
    const port = await freePort();
    const args = [`--config.file=${config}`, `--web.listen-address=127.0.0.1:${port}`, ...flags];
    onFinished(await launch(program, args, port));
    return port;
  };
  const example = readFileSync(join(root, 'monitoring/alertmanager.yaml'), 'utf8')
    .replaceAll('/etc/alertmanager/secrets/slack', folder)
    .replace('group_wait: 30s', 'group_wait: 0s');
  const manager = await serve(
    alertmanager,
    write('alertmanager.yaml', example),
    `--storage.path=${folder}/silences`,
    '--cluster.listen-address=',
  );
  const scraping = stringify({
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [ALERTS_FILE],
    alerting: { alertmanagers: [{ static_configs: on(manager) }] },
    scrape_configs: [{ job_name: 'holdfast', honor_labels: true, static_configs: on(...operators) }],
  });
  await serve(
    prometheus,
    write('prometheus.yaml', scraping),
    `--storage.tsdb.path=${folder}/series`,
    '--rules.alert.resend-delay=1s',
  );
  return { posts };
}
