/** The schemas of the plain fields that Holdfast's kinds share. */
import * as z from 'zod';
import { LIMITS } from './limits.ts';

export const count = z.int32().min(0);
export const seconds = z.int32().min(0);
export const name = z
  .string()
  .max(LIMITS.nameLength)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be lowercase letters, digits and dashes');
export const indexList = z
  .string()
  .max(500_000)
  .regex(/^[0-9][-,0-9]*$/, 'must be a list of indexes such as "1,3-5"');
export const stringMap = z.record(z.string(), z.string());
export const time = z.string().meta({ format: 'date-time' });
