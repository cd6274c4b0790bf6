import { currentOrganization } from './context';

export type JobData<Data> = Data & { meta: { organizationId: string } };

/** An entry of `addBulk`, a flow, or a scheduler's template. */
interface JobSpec {
  name?: string;
  data?: object;
  children?: JobSpec[];
}

function enqueuingOrganization(): string {
  const id = currentOrganization();
  if (id !== undefined) return id;
  throw new Error('No organization is current. Enqueue in a guarded request or job, or withOrganization().');
}

/** Stamps a job's data with the current organization, where workers and drains look for it. */
export function jobData<Data extends object>(data: Data & { meta?: object }): JobData<Data> {
  if (typeof data !== 'object' || Array.isArray(data)) {
    throw new TypeError("A job's data must be an object, so that it can carry the organization.");
  }
  return { ...data, meta: { ...data.meta, organizationId: enqueuingOrganization() } };
}

/** Stamps an entry of `addBulk`, a scheduler's template, or a flow with all its descendants. */
export function jobSpec<Spec extends JobSpec>(spec: Spec): Spec {
  const children = spec.children && { children: spec.children.map(jobSpec) };
  return { ...spec, ...children, data: jobData(spec.data ?? {}) };
}

/** A queue has one scheduler per id, so under a plain name one organization would replace another's. */
export function schedulerId(name: string): string {
  return `${name}@${encodeURIComponent(enqueuingOrganization())}`;
}
