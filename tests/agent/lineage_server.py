"""Prints what OpenLineage events hold: lineage_server.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Events(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        datasets = [f"{one['namespace']} {one['name']}" for one in event["inputs"] + event["outputs"]]
        error = event["run"].get("facets", {}).get("errorMessage", {}).get("message")
        print(event["eventType"], event["job"]["name"], self.headers["Authorization"], *datasets, error, flush=True)
        self.send_response(201)
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[1])), Events).serve_forever()
