/** The timeline's controls: pointer, keyboard and buttons. */
import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { formatCount, plural } from '../../util/text.ts';
import { type EndingGroup, isBad, type Outcome } from '../model/shapes.ts';
import { placeAt, type Span, xOf } from './geometry.ts';
import { Choice, Icon } from './parts.tsx';
import { Axis, Hatches, Plot } from './plot.tsx';
import { lastSeen, type Place, type Rows } from './rows.ts';
import { OUTCOME_NAMES } from './symbols.ts';
import { useViewport, type Viewport } from './viewport.ts';
import { describePlace, zoneAt } from './words.ts';

const KEYS = 'Arrow keys move · N and P go through the bad endings · Enter opens a verdict · + − 0 zoom';
const HEIGHTS = { fitted: 'Fit all', readable: 'Scroll' };

interface Props {
  rows: Rows;
  /** From the first instant to where unfinished bars stop. */
  span: Span;
  endingGroups: readonly EndingGroup[];
  cursor?: Place;
  onMove: (place: Place) => void;
  onOpen: (attempt: string) => void;
  isFiltered: boolean;
  onFilter: (isFiltered: boolean) => void;
}

function Legend({ rows, endingGroups }: Pick<Props, 'rows' | 'endingGroups'>): VNode {
  const counts = useMemo(() => {
    const found = new Map((Object.keys(OUTCOME_NAMES) as Outcome[]).map((outcome) => [outcome, 0]));
    for (const { attempts } of rows.bands)
      for (const { outcome } of attempts) found.set(outcome, (found.get(outcome) ?? 0) + 1);
    return [...found].filter(([, count]) => count > 0);
  }, [rows]);
  const nodes = new Set(endingGroups.flatMap(({ removedNode }) => removedNode ?? [])).size;
  const decisions = endingGroups.filter(({ healing }) => healing).length;
  return (
    <ul class="legend" aria-label="Pods drawn">
      {counts.map(([outcome, count]) => (
        <li>
          <svg class="swatch" viewBox="0 0 18 10" aria-hidden="true">
            <path class={`bars ${outcome}`} d={outcome === 'waiting' ? 'M0 4h18v1H0z' : 'M0 0h18v10H0z'} />
          </svg>
          {(isBad(outcome) || outcome === 'running') && <Icon outcome={outcome} />}
          {OUTCOME_NAMES[outcome]} <span class="faint">{formatCount(count)}</span>
        </li>
      ))}
      {nodes > 0 && (
        <li>
          <Icon /> Node taken away <span class="faint">{formatCount(nodes)}</span>
        </li>
      )}
      {decisions > 0 && (
        <li>
          <Icon healing /> Healing <span class="faint">{formatCount(decisions)}</span>
        </li>
      )}
    </ul>
  );
}

function keyActions({ rows, cursor, onMove, onOpen }: Props, view: Viewport): Record<string, () => void> {
  const page = Math.ceil(
    view.frame.top > 0 || view.frame.rowHeight >= 12
      ? view.frame.height / view.frame.rowHeight
      : rows.count / 10,
  );
  const go = (find: (from: Place) => Place) => () => onMove(cursor ? find(cursor) : rows.toRow(0));
  const down = (by: number): (() => void) => go((from) => rows.toRow(from.row + by, from));
  const toBad = (step: 1 | -1) => () => onMove(rows.nextBad(cursor, step) ?? cursor ?? rows.toRow(0));
  const open = (): void => cursor?.attempt && onOpen(cursor.attempt.id);
  return {
    arrowdown: down(1),
    arrowup: down(-1),
    pagedown: down(page),
    pageup: down(-page),
    arrowright: go((from) => rows.along(from, 1)),
    arrowleft: go((from) => rows.along(from, -1)),
    home: () => onMove(rows.toRow(0, cursor)),
    end: () => onMove(rows.toRow(Infinity, cursor)),
    n: toBad(1),
    p: toBad(-1),
    enter: open,
    ' ': open,
    '+': () => zoomAt(cursor, view, 0.5),
    '=': () => zoomAt(cursor, view, 0.5),
    '-': () => zoomAt(cursor, view, 2),
    '0': () => view.zoom(Infinity),
  };
}

function zoomAt(cursor: Place | undefined, { frame, zoom }: Viewport, factor: number): void {
  const at = cursor?.attempt && lastSeen(cursor.attempt);
  zoom(factor, at === undefined ? 0.5 : Math.max(0, Math.min(1, xOf(frame, at) / frame.width)));
}

function Tip({ lines, x, y }: { lines: string[]; x: number; y: number }): VNode {
  const across = x < innerWidth / 2 ? { left: `${x + 14}px` } : { right: `${innerWidth - x + 14}px` };
  return (
    <div class="tip" style={{ ...across, top: `${Math.min(y + 14, innerHeight - 90)}px` }}>
      {lines.map((line) => (
        <div>{line}</div>
      ))}
    </div>
  );
}

function Canvas({ view, ...props }: Props & { view: Viewport }): VNode {
  const { rows, endingGroups, cursor, onMove, onOpen } = props;
  const { element, frame, left } = view;
  const [pointer, setPointer] = useState<{ clientX: number; clientY: number }>();
  const locate = ({ clientX, clientY }: NonNullable<typeof pointer>): [x: number, y: number] => {
    const { x = 0, y = 0 } = element.current?.getBoundingClientRect() ?? {};
    return [clientX - x - left, clientY - y];
  };
  const hovered = pointer && placeAt(rows, frame, ...locate(pointer));
  const onClick = (event: MouseEvent): void => {
    const place = placeAt(rows, frame, ...locate(event));
    if (place?.attempt) onOpen(place.attempt.id);
    else if (place) onMove(place);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const act = keyActions(props, view)[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
  const onWheel = (event: WheelEvent): void => {
    const { ctrlKey, metaKey, deltaX, deltaY } = event;
    const step = Math.max(-40, Math.min(40, deltaY));
    if (ctrlKey || metaKey) view.zoom(Math.exp(step / 100), locate(event)[0] / frame.width);
    else if (view.isZoomed && Math.abs(deltaX) > Math.abs(deltaY)) view.pan(deltaX);
    else return;
    event.preventDefault();
  };
  return (
    <div
      ref={element}
      id="timeline"
      class={hovered?.attempt ? 'canvas pointing' : 'canvas'}
      role="application"
      aria-label={`Timeline of ${plural(rows.count, 'row')}`}
      aria-describedby="keys"
      tabIndex={0}
      onScroll={view.onScroll}
      onPointerMove={({ clientX, clientY }) => setPointer({ clientX, clientY })}
      onPointerLeave={() => setPointer(undefined)}
      {...{ onClick, onKeyDown, onWheel }}
    >
      <div style={{ height: `${Math.max(frame.height, Math.floor(rows.count * frame.rowHeight))}px` }}>
        <Plot {...{ rows, frame, left, endingGroups, cursor }} />
      </div>
      {pointer && hovered && (
        <Tip lines={describePlace(rows, hovered)} x={pointer.clientX} y={pointer.clientY} />
      )}
    </div>
  );
}

export function Timeline(props: Props): VNode {
  const { rows, span, endingGroups, cursor, onOpen, isFiltered, onFilter } = props;
  const [height, setHeight] = useState<keyof typeof HEIGHTS>('fitted');
  const view = useViewport(rows, span, height === 'fitted');
  useEffect(() => cursor && view.reveal(cursor), [cursor?.row, cursor?.attempt?.id, height]);
  return (
    <section class="card timeline" aria-label="Timeline">
      <Hatches />
      <div class="tools">
        <Legend rows={rows} endingGroups={endingGroups} />
        <button type="button" aria-pressed={isFiltered} onClick={() => onFilter(!isFiltered)}>
          Bad endings only
        </button>
        <Choice label="Rows" options={HEIGHTS} value={height} onChange={setHeight} />
        <div class="choice" role="group" aria-label="Time">
          <button type="button" aria-label="Zoom out" onClick={() => zoomAt(cursor, view, 2)}>
            −
          </button>
          <button type="button" aria-label="Zoom in" onClick={() => zoomAt(cursor, view, 0.5)}>
            +
          </button>
        </div>
      </div>
      <Axis frame={view.frame} left={view.left} endingGroups={endingGroups} onOpen={onOpen} />
      {rows.count === 0 && (
        <p class="empty">No pod has ended badly. Turn off “Bad endings only” to see the others.</p>
      )}
      <Canvas {...props} view={view} />
      <footer>
        <span role="status">{cursor && describePlace(rows, cursor).filter(Boolean).join(' · ')}</span>
        <span id="keys">{KEYS}</span>
        <span>Times in {zoneAt(span[0])}</span>
      </footer>
    </section>
  );
}
