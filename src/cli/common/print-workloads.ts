/** Prints objects so that `holdfast run -f` or `kubectl apply -f` can submit them later. */
import { ANNOTATIONS } from '../../api/names.ts';
import type { Workloads } from '../../formats/workloads.ts';
import { type DataFormat, print, printData, warn } from './output.ts';

export function printWorkloads(
  { runs, dispatchers, companions }: Omit<Workloads, 'warnings'>,
  format: DataFormat = 'yaml',
): void {
  for (const secret of companions)
    if (secret.manifest.metadata.annotations?.[ANNOTATIONS.needsSshKeys])
      warn(
        `${secret.locate([])}: the Secret ${secret.manifest.metadata.name} is printed without keys. holdfast run makes them; kubectl does not`,
      );
  const items = [...companions, ...runs, ...dispatchers].map(({ manifest }) => manifest);
  if (format === 'json') return printData({ apiVersion: 'v1', kind: 'List', items }, format);
  items.forEach((item, i) => {
    if (i > 0) print('---');
    printData(item, format);
  });
}
