/** `holdfast why --html`. It is loaded only for that. */
import type { Report } from '../../api/verdict.ts';
import { buildDocument } from '../../ui/document.ts';
import { drawingOf } from '../../ui/model/picture.ts';
import type { PictureCollector } from '../../ui/model/picture-collector.ts';
import { writeOutput } from '../common/files.ts';
import { note } from '../common/output.ts';
import { reportText } from './print.ts';

export async function writeHtml(
  path: string,
  collector: PictureCollector,
  report: Report,
  takenAt: number | undefined,
): Promise<void> {
  const snapshot = { ...drawingOf(collector, report), takenAt };
  const { html } = await buildDocument({ snapshot, text: reportText(report, { target: collector.target }) });
  await writeOutput(path, html);
  if (path !== '-') note(`Wrote ${path}. It holds names, and pods' last words: look before you share it.`);
}
