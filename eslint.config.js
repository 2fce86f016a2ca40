const { configs } = require("@eslint/js");

// The type checker finds undefined names, and knows the browser's.
module.exports = [configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error" } }];
