// Makes any engine look like one without relaxed SIMD, by refusing the probe.
WebAssembly.validate = () => false;
