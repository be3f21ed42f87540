/** A flow's name is also a part of a URL and of a file's name. */
export const FLOW_NAME = /^(?!\.\.?$)[^\s/\\\p{Cc}](?:[^/\\\p{Cc}]{0,198}[^\s/\\\p{Cc}])?$/u;
export const FLOW_NAME_RULE = "a flow's name: up to 200 characters, with no slash and no space at either end";
/** The built-in flow whose runs deliver alerts. */
export const ALERT_FLOW = "baton.alert";
