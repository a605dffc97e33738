"""One way to download: it tries again while trying again can help, and says what the server answered."""

import time
from contextlib import suppress

from occ.errors import OccError, Unavailable

ATTEMPTS = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


def download(url: str, what: str, advice: str) -> bytes:
    import requests
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    for attempt in range(1, ATTEMPTS + 1):
        wait = FIRST_WAIT * 2 ** (attempt - 1)
        try:
            answer = requests.get(url, timeout=30)
        except requests.exceptions.SSLError:
            cause = "its certificate could not be verified; behind a proxy, set REQUESTS_CA_BUNDLE"
            raise OccError(f"Cannot fetch {what} from {url}: {cause}. {advice}") from None
        except requests.RequestException as error:
            broke_off = isinstance(error, requests.exceptions.ChunkedEncodingError)
            cause = "the transfer broke off" if broke_off else "the server cannot be reached"
        else:
            if answer.ok:
                return answer.content
            cause = f"the server answered {answer.status_code} {answer.reason}"
            if answer.status_code not in _PASSING_STATUSES:
                raise OccError(f"Cannot fetch {what} from {url}: {cause}. {advice}")
            with suppress(InvalidHeader):
                wait = max(wait, Retry().parse_retry_after(answer.headers.get("Retry-After", "0")))
        if wait > LONGEST_WAIT:
            cause += f", and asks for a wait of {wait:,.0f} s"
            break
        time.sleep(wait if attempt < ATTEMPTS else 0)
    raise Unavailable(f"Cannot fetch {what} from {url}: {cause}. Try again later. {advice}")
