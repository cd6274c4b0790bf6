import { z } from 'zod';
import { deleteRepository, listRepositories, saveRepository } from '../../../db/cell/registry/repositories';
import type { Session } from '../../../db/postgres';
import { Refusal } from '../../../domain/errors';
import { repositorySchema } from '../../../domain/registry/namespace';
import { auditNamespace } from '../../../services/registry';
import { pageOf, pageQuery, paginate } from '../../pages';
import { route, type Context } from '../../route';
import { changeNamespace } from './change';
import { claimFor, NAMESPACE, params } from './lookup';

const named = params.extend({ name: repositorySchema.shape.name });

async function changeRepository(
  context: Context,
  { uuid, name }: z.infer<typeof named>,
  event: string,
  change: (cell: Session) => Promise<void>,
): Promise<void> {
  await changeNamespace(context, uuid, async ({ tx, namespace, write }) => {
    if (namespace.status !== 'active')
      throw new Refusal('namespace_conflict', `This namespace is ${namespace.status}.`);
    await write(change);
    await auditNamespace(tx, namespace, event, context.actor, { details: { name } });
  });
}

export const repositoryRoutes = [
  route({
    method: 'get',
    path: `${NAMESPACE}/repositories`,
    summary: "List a namespace's repositories, to its organization's members or an admin",
    access: 'user',
    params,
    query: z.strictObject({ ...pageQuery, cursor: repositorySchema.shape.name.optional() }),
    answer: pageOf(repositorySchema),
    async handle({ params: { uuid }, query }, context) {
      const { db } = context.platform.cell((await claimFor(context, uuid, 'member')).cell);
      return paginate(
        query.limit,
        (limit) => listRepositories(db, uuid, limit, query.cursor),
        ({ name }) => name,
        (repository) => repository,
      );
    },
  }),

  route({
    method: 'put',
    path: `${NAMESPACE}/repositories/{name}`,
    summary: 'Create a repository or set its visibility, as an owner or an admin',
    access: 'user',
    params: named,
    body: repositorySchema.omit({ name: true }),
    answer: repositorySchema,
    async handle({ params: path, body }, context) {
      const repository = { name: path.name, ...body };
      await changeRepository(context, path, 'repository_saved', async (cell) => {
        if (!(await saveRepository(cell, path.uuid, repository)))
          throw new Refusal('namespace_conflict', 'A repository of another format or type has this name.');
      });
      return repository;
    },
  }),

  route({
    method: 'delete',
    path: `${NAMESPACE}/repositories/{name}`,
    summary: 'Delete a repository, as an owner or an admin',
    access: 'user',
    params: named,
    answer: z.object({ name: z.string() }),
    async handle({ params: path }, context) {
      await changeRepository(context, path, 'repository_deleted', async (cell) => {
        if (!(await deleteRepository(cell, path.uuid, path.name)))
          throw new Refusal('not_found', 'There is no such repository.');
      });
      return { name: path.name };
    },
  }),
];
