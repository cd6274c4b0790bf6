import { createSecureContext } from 'node:tls';
import type { TLSConfig } from '@temporalio/client';
import type { Config } from '../domain/config';
import { Refusal } from '../domain/errors';

/** How both the client and the worker reach Temporal. */
export function connectionOptions({ address, apiKey, tls }: Config['temporal']): {
  address: string;
  apiKey?: string;
  tls?: TLSConfig;
} {
  if (!tls) return { address, apiKey };
  const { ca, cert, key, serverName } = tls;
  try {
    createSecureContext({ ca, cert, key });
  } catch (cause) {
    // OpenSSL's own message does not say which setting it could not use.
    const message = 'temporal.tls: cert and key are damaged, encrypted or not a pair; replace them.';
    throw new Refusal('invalid_configuration', message, { cause });
  }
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
