/** The Basic header value for the user and password in a URL, if it has any. */
export function userinfoAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  const toByte = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));
  return `Basic ${btoa(`${username}:${password}`.replace(/%([\da-f]{2})/gi, toByte))}`;
}
