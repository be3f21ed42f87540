// Values as Java's drivers give them and Conductor stores them, on a JVM whose zone is UTC.
import type { FieldPacket } from "mysql2";
import { type Json, numberFromText } from "../../expressions/json.ts";
import type { Conventions } from "../../tasks/sql/conventions.ts";
import { realValue, textOf } from "../../tasks/sql/rows.ts";

const VARCHAR = 1043;

/** Dates that have no such number, such as `infinity` or MySQL's zeros, stay text. */
function epochMs(text: string): Json {
  const [, day, time = "00:00:00"] = /^(\d{4}-\d\d-\d\d)(?: ([\d:.]+)(?:\+00)?)?$/.exec(text) ?? [];
  const ms = day ? Date.parse(`${day}T${time}Z`) : Number.NaN;
  return Number.isNaN(ms) ? text : ms;
}

function decimal(text: string): Json {
  return /^-?\d/.test(text) ? numberFromText(text.replace(/(?<=\.\d+?)0+$/, "")) : text;
}

/** Year to minute, then the seconds and nanoseconds as far as they are not zero. */
function localDateTime(text: string): Json {
  const [whole = "", fraction = ""] = text.split(".");
  const parts = [...whole.split(/[- :]/), fraction.padEnd(9, "0")].map(Number);
  while (parts.length > 5 && parts.at(-1) === 0) parts.pop();
  return parts;
}

const real = (text: string): Json => realValue(Number(text));

/** By the id of the type. */
const POSTGRES: Record<number, (text: string) => Json> = {
  114: (value) => ({ type: "json", value, null: false }),
  700: real,
  701: real,
  1082: epochMs,
  1114: epochMs,
  1184: epochMs,
  1700: decimal,
  3802: (value) => ({ type: "jsonb", value, null: false }),
};

/** The protocol's numbers, since the driver that names them loads only when it is used. */
const MYSQL = { TINY: 1, DOUBLE: 5, TIMESTAMP: 7, DATE: 10, DATETIME: 12, YEAR: 13, BIT: 16, JSON: 245, DECIMAL: 246 };

function mysqlValue(value: unknown, { columnType, columnLength, extendedFormat, name }: FieldPacket): Json | undefined {
  if (Buffer.isBuffer(value) && (columnType === MYSQL.JSON || extendedFormat === "json"))
    return textOf(value, `The column "${name}"`);
  switch (columnType) {
    case MYSQL.TINY:
      return columnLength === 1 ? value !== 0 : undefined;
    case MYSQL.BIT:
      return columnLength === 1 && Buffer.isBuffer(value) ? value[0] !== 0 : undefined;
    case MYSQL.DOUBLE:
      return real(String(value));
    case MYSQL.DECIMAL:
      return decimal(String(value));
    case MYSQL.TIMESTAMP:
    case MYSQL.DATE:
      return epochMs(String(value));
    case MYSQL.YEAR:
      return epochMs(`${value}-01-01`);
    case MYSQL.DATETIME:
      return localDateTime(String(value));
    default:
      return undefined;
  }
}

/** A table's column keeps its own name in spite of `AS`. Where a later one would then overwrite it, it has its alias. */
function mysqlNames(fields: FieldPacket[]): string[] {
  const own = fields.map(({ orgName, name }) => orgName || name);
  return fields.map(({ name }, at) => (own.includes(own[at] ?? name, at + 1) ? name : (own[at] ?? name)));
}

export function jdbcConventions(url: string): Conventions {
  const keepsTiny = /[?&]tinyInt1isBit=false/i.test(url);
  return {
    allowsRepeatedNames: true,
    marksReals: true,
    postgres: { parameterType: VARCHAR, read: (text, typeId) => POSTGRES[typeId]?.(text) },
    mysql: {
      names: mysqlNames,
      read: (value, field) => (keepsTiny && field.columnType === MYSQL.TINY ? undefined : mysqlValue(value, field)),
    },
  };
}
