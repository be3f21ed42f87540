/** What Conductor's SDKs read, as lines for a shell. They send the name along with the key, and any name will do. */
export function workerVariables(url: string, secret: string): string {
  return `  export CONDUCTOR_SERVER_URL=${url}/api
  export CONDUCTOR_AUTH_KEY=baton
  export CONDUCTOR_AUTH_SECRET=${secret}`;
}
