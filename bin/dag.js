#!/usr/bin/env node
// CommonJS, here and in the bundle, because Node starts it sooner than a module.
require("../dist/cli/dag.cjs");
