#!/usr/bin/env node
// Closed-loop load on one tool of an MCP Streamable HTTP endpoint. See README.md.

import { readdirSync, readFileSync } from 'node:fs';
import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Client } from './client.mjs';
import { GrpcClient } from './grpc.mjs';
import { loopbackTarget } from './http1.mjs';

const MAX_CALLS = 5_000_000;
const MAX_ERRORS = 1000;
const MS_PER_TICK = 10; // Linux reports CPU time to programs at 100 Hz.

function readOptions() {
  const text = (value) => ({ type: 'string', default: value });
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      connections: { ...text('1'), short: 'c' },
      seconds: { ...text('10'), short: 't' },
      warmup: text('2'),
      timeout: text('30'),
      rate: text('0'),
      tool: text('echo'),
      args: text('{"text":"{n}"}'),
      expect: text('{n}'),
      protocol: text('2025-11-25'),
      header: { type: 'string', short: 'H', multiple: true },
      grpc: { type: 'boolean' },
      pid: { type: 'string', multiple: true },
    },
  });
  if (positionals.length !== 1) throw new Error('usage: load.mjs URL [options]; see README.md');
  const number = (name, min, max) => {
    const value = Number(values[name]);
    if (!(value >= min && value <= max)) throw new Error(`--${name} must be from ${min} to ${max}`);
    return value;
  };
  JSON.parse(values.args);
  return {
    ...values,
    target: loopbackTarget(positionals[0]),
    connections: Math.floor(number('connections', 1, 1024)),
    seconds: number('seconds', 0.1, 600),
    warmup: number('warmup', 0, 60),
    timeout: number('timeout', 0.1, 120),
    rate: number('rate', 0, 100_000),
    pid: values.pid?.map(Number),
  };
}

/** CPU time and resident memory of some processes and all their descendants (Linux). */
function treeUsage(roots) {
  const read = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'latin1');
    } catch {
      return ''; // It has exited since the listing.
    }
  };
  const all = readdirSync('/proc').filter((name) => /^\d+$/.test(name)).flatMap((pid) => {
    const stat = read(pid, 'stat');
    if (!stat) return [];
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ').map(Number);
    // User and system time: its own, then that of the children it has waited for.
    return { pid: Number(pid), parent: fields[1], ticks: fields[11] + fields[12] + fields[13] + fields[14] };
  });
  const tree = all.filter(({ pid }) => roots.includes(pid));
  if (tree.length < roots.length) throw new Error(`no process among ${roots}`);
  const usage = { cpuMs: 0, rssKib: 0, pssKib: 0, processes: 0 };
  for (const { pid, ticks } of tree) {
    tree.push(...all.filter(({ parent }) => parent === pid));
    usage.cpuMs += ticks * MS_PER_TICK;
    usage.rssKib += Number(/VmRSS:\s*(\d+)/.exec(read(pid, 'status'))?.[1] ?? 0);
    // Summed RSS counts the pages that forked workers share several times; PSS splits them.
    usage.pssKib += Number(/^Pss:\s*(\d+)/m.exec(read(pid, 'smaps_rollup'))?.[1] ?? 0);
    usage.processes += 1;
  }
  return usage;
}

let serial = 0;

/** Keeps every client busy, or all at `rate` calls a second, for `seconds`, then waits for the calls in flight. */
async function drive(clients, { tool, args, expect, rate }, seconds) {
  const run = { latencies: [], errors: 0, firstError: undefined };
  const start = performance.now();
  const running = () =>
    performance.now() - start < seconds * 1000 && run.latencies.length < MAX_CALLS && run.errors < MAX_ERRORS;
  let scheduled = 0;
  // A call that has to wait for a free connection is timed from when it was due.
  const nextTurn = async () => {
    const due = start + (1000 * scheduled++) / rate;
    if (due <= performance.now()) return due;
    await sleep(due - performance.now());
    return performance.now();
  };
  await Promise.all(
    clients.map(async (client) => {
      while (running()) {
        // A new token for each call exposes cached or crossed replies.
        const token = `call-${++serial}-end`;
        const sent = rate ? await nextTurn() : performance.now();
        try {
          await client.call(tool, JSON.parse(args.replaceAll('{n}', token)), expect.replaceAll('{n}', token));
          run.latencies.push(performance.now() - sent);
        } catch (error) {
          run.errors += 1;
          run.firstError ??= error.message.slice(0, 300);
        }
      }
    }),
  );
  return { ...run, seconds: (performance.now() - start) / 1000 };
}

async function measure(clients, options) {
  const warmup = await drive(clients, options, options.warmup);
  const before = options.pid && treeUsage(options.pid);
  const ownBefore = process.cpuUsage();
  const run = await drive(clients, options, options.seconds);
  const own = process.cpuUsage(ownBefore);
  const after = options.pid && treeUsage(options.pid);

  const sorted = Float64Array.from(run.latencies).sort();
  const calls = sorted.length;
  const round = (value) => Number(value.toPrecision(4));
  const percentile = (p) => (calls ? round(sorted[Math.ceil(p * calls) - 1]) : null);
  return {
    connections: clients.length,
    seconds: round(run.seconds),
    calls,
    calls_per_s: round(calls / run.seconds),
    p50_ms: percentile(0.5),
    p99_ms: percentile(0.99),
    max_ms: percentile(1),
    errors: warmup.errors + run.errors,
    first_error: warmup.firstError ?? run.firstError,
    ...(after && {
      server_cpu_ms_per_call: round((after.cpuMs - before.cpuMs) / calls),
      server_rss_mib: round(after.rssKib / 1024),
      server_pss_mib: round(after.pssKib / 1024),
      server_processes: after.processes,
    }),
    client_cpu_ms_per_call: round((own.user + own.system) / 1000 / calls),
    loadavg: round(loadavg()[0]),
  };
}

let clients = [];
try {
  const options = readOptions();
  const settings = { headers: options.header, timeoutMs: options.timeout * 1000 };
  const Kind = options.grpc ? GrpcClient : Client;
  clients = Array.from({ length: options.connections }, () => new Kind(options.target, settings));
  for (const client of clients) await client.initialize(options.protocol);
  const report = await measure(clients, options);
  console.log(JSON.stringify(report));
  process.exitCode = report.errors || !report.calls ? 1 : 0;
} catch (error) {
  console.error(`mcp-load: ${error.message.slice(0, 300)}`);
  process.exitCode = 2;
} finally {
  await Promise.all(clients.map((client) => client.close()));
}
