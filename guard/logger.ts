/** The part of pino, bunyan and `console` that the guard uses. */
export interface Logger {
  warn(fields: object, message: string): void;
}
