import { Pipeline } from "edgeflow";

const pipeline = await Pipeline.load(process.argv[2]);
console.log(pipeline.run(process.argv[3]).values.join("\n"));
