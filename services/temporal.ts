import type { TLSConfig } from '@temporalio/client';
import type { Config } from '../domain/config';

/** How both the client and the worker reach Temporal. */
export function connectionOptions({ address, apiKey, tls }: Config['temporal']): {
  address: string;
  apiKey?: string;
  tls?: TLSConfig;
} {
  if (!tls) return { address, apiKey };
  const { ca, cert, key, serverName } = tls;
  return {
    address,
    apiKey,
    tls: {
      serverNameOverride: serverName,
      serverRootCACertificate: ca ? Buffer.from(ca) : undefined,
      clientCertPair: cert && key ? { crt: Buffer.from(cert), key: Buffer.from(key) } : undefined,
    },
  };
}
