"""HTTP for thousands of small requests. aiohttp carries them, and httpx still decides on proxies and certificates.

It is slow to import, so only a comparison uses it.
"""

import httpx
from aiohttp import ClientError
from aiohttp.http import HttpProcessingError
from httpx_aiohttp import HttpxAiohttpClient

from ledger.client.http import Http, Receive


class QuickHttp(Http):
    _client = HttpxAiohttpClient

    async def _exchange(self, request: httpx.Request, receive: Receive) -> httpx.Response:
        try:
            return await super()._exchange(request, receive)
        except (ClientError, HttpProcessingError, UnicodeError) as error:  # the transport translates the rest
            raise httpx.RemoteProtocolError("its answer is not valid HTTP") from error
