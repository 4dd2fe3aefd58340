/** The page's connection to `holdfast ui`. */
import { useEffect, useState } from 'preact/hooks';
import type { FeedLine } from '../model/shapes.ts';
import { changeAddress, currentAddress, linkTo } from './address.ts';

const KEY = 'holdfast-key';
const RETRY = 2000;

export interface Feed<T> {
  /** The last good answer. */
  data?: T;
  /** Why it may be out of date. */
  problem?: string;
}

/** Takes the key out of the address, where it would get into screenshots. Storage is this port's alone. */
export function takeKey(): void {
  const { key } = currentAddress().settings;
  if (!key || !/^[\w-]+$/.test(key)) return;
  localStorage.setItem(KEY, key);
  changeAddress({ key: undefined });
}

/** This view's address, with the key that opens it in another browser. A file needs none. */
export function linkWithKey(): string {
  const { path, settings } = currentAddress();
  const key = location.protocol === 'http:' ? (localStorage.getItem(KEY) ?? undefined) : undefined;
  return new URL(linkTo(path, { ...settings, key }), location.href).href;
}

export function request(path: string, signal?: AbortSignal): Promise<Response> {
  return fetch(path, { signal, headers: { authorization: `Bearer ${localStorage.getItem(KEY) ?? 'none'}` } });
}

/** Reads a feed until it ends, and returns the reason. */
async function follow<T>(
  path: string,
  signal: AbortSignal,
  take: (line: FeedLine<T>) => void,
): Promise<string> {
  try {
    const response = await request(path, signal);
    if (response.status === 401)
      return 'This page lacks its key. Open the whole link that holdfast ui printed.';
    if (!response.ok || !response.body) return await response.text();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = '';
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      const [first = '', ...rest] = piece.value.split('\n');
      const lines = [unfinished + first, ...rest];
      unfinished = lines.pop() ?? '';
      for (const line of lines) take(JSON.parse(line) as FeedLine<T>);
    }
  } catch {
    // A refused or broken connection means the same as one that has ended.
  }
  return 'holdfast ui has stopped. If you start it again, open its new link.';
}

function useIsVisible(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = (): void => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', update);
    return () => document.removeEventListener('visibilitychange', update);
  }, []);
  return isVisible;
}

/** A hidden tab closes its feed, since a browser shares six connections among all of a site's tabs. */
export function useFeed<T>(path: string): Feed<T> {
  const [feed, setFeed] = useState<Feed<T>>({});
  const isVisible = useIsVisible();
  useEffect(() => {
    const leaving = new AbortController();
    const take = (line: FeedLine<T>): void => setFeed(({ data }) => ({ data, ...line }));
    const run = async (): Promise<void> => {
      while (isVisible && !leaving.signal.aborted) {
        const problem = await follow(path, leaving.signal, take);
        if (!leaving.signal.aborted) take({ problem });
        await new Promise((resume) => setTimeout(resume, RETRY));
      }
    };
    void run();
    return () => leaving.abort();
  }, [path, isVisible]);
  return feed;
}

/** The time, once a second, and standing still while `isLive` is false. */
export function useNow(isLive: boolean): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = isLive ? setInterval(() => setNow(Date.now()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [isLive]);
  return now;
}
