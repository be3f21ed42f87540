import { type Reader, Writer } from "@platformatic/kafka";

/** By the key of a request, the lowest and the highest version of it that a broker serves. */
export type Versions = Map<number, [lowest: number, highest: number]>;

/** Every broker answers this version, which the library lacks. */
export const apiVersionsV0 = {
  api: { key: 18, version: 0 },
  createRequest: (): Writer => Writer.create(),
  parseResponse(_id: number, _key: number, _version: number, reader: Reader): Versions {
    const read = (): [number, [number, number]] => [reader.readInt16(), [reader.readInt16(), reader.readInt16()]];
    return new Map(reader.skip(2).readArray(read, false, false)); // After the error code.
  },
};
