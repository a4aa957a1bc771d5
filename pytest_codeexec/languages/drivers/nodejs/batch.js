// Runs a stdin program again for each input of the file `batch`, all in this process.
// The batch ends once a run has changed anything that the next one could see.
'use strict';

const { closeSync, createReadStream, openSync, readdirSync } = require('fs');
const { readFileSync, writeFileSync, writeSync } = require('fs');
const { Console } = require('console');
const { Writable } = require('stream');
const { leave, send, take } = require('./channel.js');
const loader = require('./loader.js');

const { stringify } = JSON;
const { getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
const { is, keys } = Object;
const { setImmediate } = globalThis;
const EXIT = Symbol('exit');
/** Node's modules that keep no state out of sight. */
const STATELESS = /^(?:node:)?(?:assert|buffer|events|fs|os|path|process|readline|stream|util)\b/;

/** The streams of the input at hand. */
const current = {};
/** For each object that runs share, a function that says whether it is as it was. */
const checks = new Map();

/** Returns the inputs, or none if they need new processes, which Node cannot fork. */
function readInputs() {
  const bytes = Buffer.from(take('batch'));
  const inputs = [];
  for (let at = 2; bytes.toString('latin1', 0, 1) === '0' && at < bytes.length; ) {
    const start = bytes.indexOf('\n', at) + 1;
    at = start + Number(bytes.toString('latin1', at, start));
    inputs.push(bytes.subarray(start, at));
  }
  return inputs;
}

/** Notes the properties of an object, and those of the objects in it, down to a depth. */
function watch(object, depth) {
  if (Object(object) !== object || checks.has(object)) return;
  const names = ownKeys(object);
  const read = (name) => {
    const property = getOwnPropertyDescriptor(object, name);
    return property?.get ?? property?.value;
  };
  const values = names.map(read);
  const prototype = getPrototypeOf(object);
  checks.set(object, () => {
    for (let i = 0; i < names.length; i++) if (!is(read(names[i]), values[i])) return false;
    return ownKeys(object).length === names.length && getPrototypeOf(object) === prototype;
  });
  if (depth) for (const value of values) watch(value, depth - 1);
}

/** Puts a file in the place of a descriptor. A new file takes the lowest free one. */
function reopen(descriptor, name, mode) {
  closeSync(descriptor);
  if (openSync(name, mode) !== descriptor) leave();
}

/** Gives the process new descriptors and streams. */
function redirect(input) {
  writeFileSync('.input', input);
  writeFileSync('.output', '');
  reopen(0, '.input', 'r');
  reopen(1, '.output', 'a');
  const writer = (write) => new Writable({ write: (chunk, _, next) => (write(chunk), next()) });
  current.stdout = Object.assign(writer((chunk) => writeSync(1, chunk)), { fd: 1 });
  current.console = new Console(current.stdout, writer(() => {}));
  current.stdin = current.printed = undefined;
}

/** Returns what the run had printed when this was first called. */
const printed = () => (current.printed ??= readFileSync('.output', 'utf8'));

function takeOverTheProcess() {
  const openStdin = () => (current.stdin ??= createReadStream(null, { fd: 0, autoClose: false }));
  Object.defineProperty(process, 'stdin', { get: openStdin });
  Object.defineProperty(process, 'stdout', { get: () => current.stdout });
  Object.defineProperty(globalThis, 'console', { get: () => current.console, set: leave });
  process.exit = (status) => {
    if (status) leave();
    printed();
    throw EXIT;
  };
  process.on('uncaughtException', (error) => error === EXIT || leave());
}

function run(source) {
  const inputs = readInputs();
  const globals = new Set(keys(globalThis));
  let files;

  function finish() {
    if (process.exitCode || process.listenerCount('exit')) leave();
    send('printed', `${stringify(printed())},false`);
    // Sloppy code makes globals by assigning to them.
    for (const name of keys(globalThis)) if (!globals.has(name)) delete globalThis[name];
    for (const isAsItWas of checks.values()) if (!isAsItWas()) leave();
    if (readdirSync('.').length !== files) leave();
    setImmediate(next);
  }

  function next() {
    if (!inputs.length) leave();
    redirect(inputs.shift());
    files = readdirSync('.').length;
    const own = loader.newModule();
    const require = (name) => {
      if (!STATELESS.test(name)) inputs.length = 0;
      const loaded = own.require(name);
      watch(loaded, 1);
      return loaded;
    };
    own.module.parent = null;
    Object.assign(require, own.require, { main: own.module });
    /(?:)/.exec(''); // Clears RegExp.$1.
    loader.runScript(source, { module: own.module, require });
  }

  if (/\bimport\s*\(/.test(source)) inputs.length = Math.min(inputs.length, 1);
  takeOverTheProcess();
  process.on('beforeExit', finish);
  for (const shared of [process, process.env, process._events]) watch(shared, 0);
  watch(Buffer, 1);
  watch(globalThis, 2);
  next();
}

module.exports = { run };
