// Sends fetch through the sandbox's proxy on Node versions that ignore
// NODE_USE_ENV_PROXY. Nothing is loaded until fetch is first called.
'use strict';

const original = globalThis.fetch;
let routed = false;

if (original && !process.versions.bun && process.env.HTTPS_PROXY) {
  globalThis.fetch = function fetch(...args) {
    if (!routed) {
      routed = true;
      if (!process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) route();
    }
    return original.apply(this, args);
  };
}

function route() {
  new Headers(); // Loads undici, which installs its default dispatcher.
  const slot = Symbol.for('undici.globalDispatcher.1');
  const Agent = globalThis[slot]?.constructor;
  // Any other dispatcher is the program's own choice.
  if (Agent?.name === 'Agent') globalThis[slot] = new Agent({ connect });
}

function connect({ hostname, protocol, port }, callback) {
  const net = require('node:net');
  const host = hostname.replace(/^\[|\]$/g, '');
  port ||= protocol === 'https:' ? 443 : 80;

  let settled = false;
  const settle = (error, socket) => {
    if (!settled) callback(error, socket);
    settled = true;
  };
  const secure = (socket) => {
    if (protocol !== 'https:') return settle(null, socket);
    const servername = net.isIP(host) ? undefined : host;
    const tls = require('node:tls').connect({ socket, host, servername }, () => settle(null, tls));
    tls.on('error', settle);
  };

  if ((process.env.NO_PROXY ?? '').split(',').includes(host)) {
    const socket = net.connect({ host, port, autoSelectFamily: true }, () => secure(socket));
    socket.on('error', settle);
    return;
  }
  const proxy = new URL(process.env.HTTPS_PROXY);
  const path = net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
  const headers = { host: path };
  if (proxy.password) headers['proxy-authorization'] = `Basic ${btoa(`${proxy.username}:${proxy.password}`)}`;
  require('node:http')
    .request({ host: proxy.hostname, port: proxy.port, method: 'CONNECT', path, headers, agent: false })
    .on('connect', (response, socket) => {
      if (response.statusCode === 200) return secure(socket);
      socket.destroy();
      settle(new Error(`${response.statusCode} ${response.statusMessage}`));
    })
    .on('error', settle)
    .end();
}
