"""A TCP proxy on loopback, to put TLS in front of a server or to break a connection."""

import asyncio
import threading
from contextlib import suppress


class Proxy:
    """Attributes:
    cut_after: Once a client has sent these bytes, its connection breaks where the
        server's next words would have been.
    """

    def __init__(self, target, tls=None):
        self.cut_after = None
        self._target = target.split(":")
        self._tls = tls
        self._ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()])

    def __enter__(self):
        self._thread.start()
        assert self._ready.wait(60)
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    async def _serve(self):
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        listener = await asyncio.start_server(self._link, "127.0.0.1", ssl=self._tls)
        self.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        self._ready.set()
        await self._stopped.wait()
        listener.close()

    async def _link(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection(*self._target)
        muted = False

        async def upstream():
            nonlocal muted
            while data := await from_client.read(2**16):
                muted = muted or (self.cut_after is not None and self.cut_after in data)
                to_server.write(data)

        async def downstream():
            while (data := await from_server.read(2**16)) and not muted:
                to_client.write(data)
            to_client.close()

        with suppress(OSError, asyncio.CancelledError):
            await asyncio.gather(upstream(), downstream())
        to_client.close()
        to_server.close()
