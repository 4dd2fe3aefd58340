/** The settings on which several of the installation's objects depend. */
import { not, value } from './template.ts';

/** The operator runs and protects jobs, and does not only observe them. */
export const ACTS = not(value('observeOnly'));
export const WEBHOOKS = value('webhooks.enabled');
