// What the routes take and give, in a program's values. The package's declarations name no other module, so the build
// writes this file's from the routes' schemas, with scripts/declare-shapes.js.
import type { AnswerOf, RequestOf, Route } from "../client/routes.ts";
import type { Json as ExactJson, JsonObject as ExactObject } from "../expressions/json.ts";

/** An integer that a `number` cannot hold exactly is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

type Decoded<T> = [ExactJson] extends [T] ? Json : DecodedMembers<T>;
type DecodedMembers<T> = { [Key in keyof T]: Decoded<T[Key]> };
type Unencoded<T> = [ExactJson] extends [T] ? unknown : [ExactObject] extends [T] ? object | Extract<T, undefined> : T;
type UnencodedMembers<T> = { [Key in keyof T]: Unencoded<T[Key]> };

export type Answers = { [At in Route]: Decoded<AnswerOf<At>> };
export type Requests = { [At in Route]: UnencodedMembers<RequestOf<At>> };
