"""A service behind keystonemiddleware, as Nova and Glance are. Usage: service.py CONFIG PORT"""

import sys
from wsgiref.simple_server import make_server

from keystonemiddleware.auth_token import AuthProtocol
from oslo_config import cfg


def greet(environment, start_response):
    start_response("200 OK", [])
    return [environment["HTTP_X_USER_NAME"].encode()]


cfg.CONF(["--config-file", sys.argv[1]], project="service")
make_server("127.0.0.1", int(sys.argv[2]), AuthProtocol(greet, {})).serve_forever()
