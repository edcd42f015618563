import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

export const LOOPBACK = "127.0.0.1";

/** Listens on a free loopback port. `close` also cuts every open connection. */
export async function listen(server: Server, port = 0) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  // The default backlog drops connections when a test opens hundreds at once.
  server.listen({ port, host: LOOPBACK, backlog: 4096 });
  await once(server, "listening");
  return {
    port: (server.address() as AddressInfo).port,
    close: () =>
      new Promise<void>((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}

/** A port that was free a moment ago, for a program that cannot pick its own. */
export async function freePort(): Promise<number> {
  const { port, close } = await listen(createServer());
  await close();
  return port;
}

/**
 * A port that refuses connections until `close`. It is held as the near end of a connection, so
 * unlike a closed port it cannot be handed to another test's server meanwhile.
 */
export async function refusingPort() {
  const anchor = await listen(createServer((socket) => socket.on("error", () => {})));
  const holder = connect({ host: LOOPBACK, port: anchor.port, localAddress: LOOPBACK });
  holder.on("error", () => {});
  await once(holder, "connect");
  return { port: holder.localPort as number, close: anchor.close };
}
