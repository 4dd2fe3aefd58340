/** What the page shows is in its address, as `#/path?name=value`, so that it survives a reload, Back and a copy. */
import { useEffect, useState } from 'preact/hooks';
import type { JobRef } from '../model/shapes.ts';

type Settings = Record<string, string | undefined>;

export interface Address {
  path: string;
  settings: Settings;
}

export function currentAddress(): Address {
  const [, path = '', query] = /^#?(\/[^?]*)?\??(.*)$/.exec(location.hash) ?? [];
  return { path: path || '/', settings: Object.fromEntries(new URLSearchParams(query)) };
}

export function withQuery(path: string, settings: Settings = {}): string {
  const given = Object.entries(settings).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

export const linkTo = (path: string, settings?: Settings): string => `#${withQuery(path, settings)}`;

/** The UID tells apart jobs of one name: two kinds are called Job, and a name can be used again. */
export const linkToJob = ({ namespace = '', kind, name, uid }: JobRef): string =>
  linkTo(`/jobs/${[namespace, kind, name].map(encodeURIComponent).join('/')}`, { uid });

/** A `step` is one that Back undoes. */
export function changeAddress(changes: Settings, how: 'step' | 'in place' = 'in place'): void {
  const { path, settings } = currentAddress();
  const link = linkTo(path, { ...settings, ...changes });
  if (link === location.hash) return;
  history[how === 'step' ? 'pushState' : 'replaceState'](null, '', link);
  dispatchEvent(new Event('hashchange'));
}

export function useAddress(): Address {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    addEventListener('hashchange', update);
    update();
    return () => removeEventListener('hashchange', update);
  }, []);
  return currentAddress();
}

/** One of `options`, or `fallback` if the address names none. */
export function useOption<T extends string>(
  name: string,
  options: Record<T, string>,
  fallback: NoInfer<T>,
): [T, (value: T) => void] {
  const given = useAddress().settings[name] ?? '';
  return [
    Object.hasOwn(options, given) ? (given as T) : fallback,
    (value) => changeAddress({ [name]: value === fallback ? undefined : value }),
  ];
}
