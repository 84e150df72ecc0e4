"""Has Aegra take only the key that the file named by KEY_FILE holds just now."""

import os
from pathlib import Path

from langgraph_sdk import Auth

auth = Auth()


def _key():
    return Path(os.environ["KEY_FILE"]).read_text()


@auth.authenticate
async def authenticate(headers):
    if headers.get("x-api-key") != _key():
        raise Auth.exceptions.HTTPException(status_code=401, detail="Wrong key")
    return {"identity": "shop"}
