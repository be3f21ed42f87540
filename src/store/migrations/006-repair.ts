import type { SqlSyntax } from "../database.ts";

export function repair(syntax: SqlSyntax, isShared: boolean): string[] {
  return [keysAndLabels, rates, triggers, acknowledgements, durations].flatMap((part) => part(syntax, isShared));
}

function keysAndLabels(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}

function rates(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}

function triggers(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}

function acknowledgements(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}

function durations(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}
