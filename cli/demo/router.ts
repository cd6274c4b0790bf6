import { type Listening, startProgram } from './application';

/** Runs the example's router. `limits` are its HOLD_ variables. */
export function startRouter(
  directory: string,
  api: { apiUrl: string; token: string },
  limits: Record<string, string>,
): Promise<Listening> {
  const env = { CELLWRIGHT_URL: api.apiUrl, CELLWRIGHT_TOKEN: api.token, ...limits };
  return startProgram("The example's router", 'router/main.js', directory, env);
}
