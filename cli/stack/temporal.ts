import { join } from 'node:path';
import { choosePort, HOST } from './directory';
import { findPrograms } from './programs';
import { prepareDirectory, startServer, type Server } from './server';

export interface TemporalServer extends Server {
  /** `host:port` of the gRPC front end, which has the namespace `default`. */
  address: string;
  uiUrl: string;
}

// With the defaults, a short timer takes 1 s and a hop to an activity 100 ms.
const TUNING = [
  '--dynamic-config-value=history.timerProcessorMaxTimeShift="10ms"',
  '--dynamic-config-value=history.transferProcessorMaxPollRPS=1000',
  '--dynamic-config-value=history.timerProcessorMaxPollRPS=1000',
  '--sqlite-pragma=journal_mode=WAL',
  '--sqlite-pragma=synchronous=NORMAL',
];

export async function startTemporal(options: {
  directory: string;
  untuned?: boolean;
}): Promise<TemporalServer> {
  const { temporal } = await findPrograms();
  const directory = await prepareDirectory(options.directory);
  const port = await choosePort(join(directory, 'port'));
  const uiPort = await choosePort(join(directory, 'ui-port'));
  const uiUrl = `http://${HOST}:${uiPort}`;

  const server = await startServer({
    name: 'Temporal',
    directory,
    command: [
      temporal,
      'server',
      'start-dev',
      `--ip=${HOST}`,
      `--port=${port}`,
      `--ui-port=${uiPort}`,
      `--db-filename=${join(directory, 'temporal.db')}`,
      '--dynamic-config-value=frontend.enableServerVersionCheck=false',
      ...(options.untuned ? [] : TUNING),
    ],
    stopSignal: 'TERM',
    // The UI asks the front end, so one request checks both.
    async probe() {
      const response = await fetch(`${uiUrl}/api/v1/namespaces/default`, {
        signal: AbortSignal.timeout(5000),
      });
      const body = await response.text();
      if (!response.ok) throw new Error(body);
    },
  });
  return { ...server, address: `${HOST}:${port}`, uiUrl };
}
