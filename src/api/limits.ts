/** How large a Run may be. */
export const LIMITS = {
  indexes: 1_000_000,
  openIndexes: 10_000,
  indexesPerPod: 10_000,
  roles: 32,
  cancellations: 100,
  nameLength: 63,
} as const;

/** The largest count or number of seconds, which stands for no limit. */
export const UNLIMITED = 2 ** 31 - 1;
