import { saslAuthenticateV2, saslHandshakeV1, saslPlain, saslScramSha } from "@platformatic/kafka";
import type { BrokerUrl } from "../url.ts";
import { type Connection, errorName } from "./connection.ts";

/** In the order in which they are tried. */
export const MECHANISMS = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"];
/** The most that Kafka allows. They are worked through on the main thread. */
const MAX_ITERATIONS = 16_384;

type Answer = saslAuthenticateV2.SaslAuthenticateResponse;

const boundedCrypto: saslScramSha.ScramCryptoModule = {
  ...saslScramSha.defaultCrypto,
  hi(definition, password, salt, iterations) {
    if (iterations > MAX_ITERATIONS)
      throw new Error(`Kafka asks for ${iterations} iterations of SCRAM, which is too many`);
    return saslScramSha.hi(definition, password, salt, iterations);
  },
};

/** False if the broker refuses the mechanism or the password. It then closes the connection. */
export async function logIn(
  connection: Connection,
  { user, password }: BrokerUrl,
  mechanism: string,
): Promise<boolean> {
  try {
    await connection.ask(saslHandshakeV1, mechanism);
    const { sessionLifetimeMs } = await new Promise<Answer>((resolve, reject) => {
      const send = (_: unknown, bytes: Buffer, then: (error: null, answer: Answer) => void): void =>
        void connection
          .ask(saslAuthenticateV2, bytes)
          .then((answer) => then(null, answer))
          .catch(reject);
      // The library only hands its second argument back to `send`.
      const [api, unused] = [send as saslAuthenticateV2.SASLAuthenticationAPI, undefined as never];
      const algorithm = mechanism === "SCRAM-SHA-256" ? "SHA-256" : "SHA-512";
      const done =
        mechanism === "PLAIN"
          ? saslPlain.authenticate(api, unused, user, password)
          : saslScramSha.authenticate(api, unused, algorithm, user, password, boundedCrypto);
      done.then(resolve, reject);
    });
    if (sessionLifetimeMs > 0) connection.usableUntilMs = Date.now() + Number(sessionLifetimeMs) * 0.8;
    return true;
  } catch (error) {
    connection.close();
    const name = errorName(error);
    if (name === "UNSUPPORTED_SASL_MECHANISM" || name === "SASL_AUTHENTICATION_FAILED") return false;
    throw name === "ILLEGAL_SASL_STATE"
      ? new Error("Kafka takes no password on this port. Leave it out of the URL")
      : error;
  }
}
