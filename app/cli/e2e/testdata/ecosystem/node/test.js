const result = require('./lib/double')();
console.log(`result: ${result}`);
require('node:assert').equal(result, 42);
