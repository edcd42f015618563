// Imported first, so that everything else sees a machine whose clock is wrong.
const { skewMs = 0 } = JSON.parse(process.argv[2]);
const trueNow = Date.now;
Date.now = () => trueNow() + skewMs;
