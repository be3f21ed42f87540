"""Stores each value of the JSON file that it is given under its name, and prints what it then learns of secrets."""

import json
import sys

from conductor.client.configuration.configuration import Configuration
from conductor.client.http.rest import ApiException
from conductor.client.orkes_clients import OrkesClients

secrets = OrkesClients(Configuration()).get_secret_client()
with open(sys.argv[1], encoding="utf-8") as file:
    for name, value in json.load(file).items():
        secrets.put_secret(name, value)
before = secrets.secret_exists("gone")
secrets.delete_secret("gone")
try:
    refusal = secrets.get_secret("plain")
except ApiException as error:
    refusal = str(error)
print(json.dumps([before, secrets.secret_exists("gone"), list(secrets.list_all_secret_names()), refusal]))
