"""Runs in MLflow's own Python, in a network namespace: a server, MLflow's client, and a gateway in front of the server.

Each line of stdin is [function, arguments], and gets a line of JSON on stdout. At the end of stdin, all is stopped.
"""
import http.client
import http.server
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
import urllib.request

SERVER_PORT, GATEWAY_PORT, TLS_PORT = 5000, 5001, 5002
server = None
rules, seen, requests = {}, {}, []


def start_server():
    global server
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(SERVER_PORT), "--workers", "1",
         "--backend-store-uri", "sqlite:///mlflow.db", *sys.argv[1:]],
        stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True)


def await_server():
    while True:
        assert server.poll() is None, "the server has ended"
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{SERVER_PORT}/api/2.0/mlflow/experiments/get?experiment_id=0").status
        except OSError:
            time.sleep(0.1)


def kill_server():
    global server
    if server:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    server = None


class Gateway(http.server.BaseHTTPRequestHandler):
    """Counts what passes, since the server's database would hide a point that came twice. Its rules:

    authorization: the header that it demands. answer: [status, body], for every request. host: the header that it passes on.
    lose: the number of a batch of points whose answer is lost. hang: the same, but the connection stays open.
    busy: [status, seconds], with which it turns away the first request, and any that comes before that time is up.
    It passes on no workspace, so that the server behind it looks like one that is too old for them.
    """

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def answer(self, status, body, retry_after=None):
        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", str(retry_after))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        requests.append(f"{self.path} {body.decode()}")
        if "answer" in rules:
            return self.answer(rules["answer"][0], rules["answer"][1].encode())
        if "busy" in rules and time.monotonic() < rules.setdefault("until", time.monotonic() + rules["busy"][1]):
            seen["refused"] += 1
            return self.answer(rules["busy"][0], b"", rules["busy"][1])
        if self.headers.get("Authorization") != rules.get("authorization"):
            return self.answer(401, f"{self.headers.get('Authorization')} is wrong".encode())
        connection = http.client.HTTPConnection("127.0.0.1", SERVER_PORT)
        connection.request(self.command, self.path, body or None,
                           {"Content-Type": "application/json", "Host": rules.get("host", "localhost")})
        response = connection.getresponse()
        reply = response.read()
        points = len(json.loads(body).get("metrics", [])) if body else 0
        seen["points"] += points
        seen["batches"] += points > 0
        seen["histories"] += "get-history" in self.path
        if points and seen["batches"] == rules.get("hang"):
            self.rfile.read(1)
        elif points and seen["batches"] == rules.get("lose"):
            self.close_connection = True
        else:
            self.answer(response.status, reply)

    do_POST = do_GET


def serve(port, certificate=None):
    gateway = http.server.ThreadingHTTPServer(("127.0.0.1", port), Gateway)
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
    threading.Thread(target=gateway.serve_forever, daemon=True).start()


def serve_tls():
    """Gives the path of a new certificate, which is its own authority."""
    subprocess.run([os.path.join(sys.prefix, "bin/openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "tls.pem", "-out", "tls.pem"], check=True)
    serve(TLS_PORT, "tls.pem")
    return os.path.abspath("tls.pem")


def requests_text():
    return "\n".join(requests)


def set_rules(given):
    requests.clear()
    rules.clear()
    rules.update(given)
    seen.update(points=0, batches=0, histories=0, refused=0)


def traffic():
    return seen


def runs(experiment, deleted):
    found = client.get_experiment_by_name(experiment)
    return [dict(id=run.info.run_id, name=run.info.run_name, status=run.info.status, start=run.info.start_time,
                 end=run.info.end_time, tags=run.data.tags, params=run.data.params, latest=run.data.metrics,
                 points={key: sorted((point.step, point.value, point.timestamp)
                                     for point in client.get_metric_history(run.info.run_id, key))
                         for key in run.data.metrics})
            for run in client.search_runs([found.experiment_id], run_view_type=2 if deleted else 1)] if found else []


def use_workspace(name):
    """For all that the client does from now on."""
    mlflow.set_workspace(name)


def call(method, *arguments):
    result = getattr(client, method)(*arguments)
    return result if isinstance(result, str) else None


def create_run(experiment, tags):
    return client.create_run(client.get_experiment_by_name(experiment).experiment_id, tags=tags).info.run_id


def refused(keys):
    from mlflow.utils.validation import validate_param_and_metric_name
    return [key for key in keys if not validate_param_and_metric_name(key)]


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    try:
        start_server()
        serve(GATEWAY_PORT)
        import mlflow
        client = mlflow.MlflowClient(f"http://127.0.0.1:{SERVER_PORT}")
        for line in sys.stdin:
            function, arguments = json.loads(line)
            print(json.dumps(globals()[function](*arguments)), file=answers, flush=True)
    finally:
        kill_server()
