import { buffer } from "node:stream/consumers";
import { Pipeline } from "edgeflow";

const pipeline = await Pipeline.load(process.argv[2]);
const image = { data: await buffer(process.stdin), width: 640, height: 480 }; // or an ImageData
const [best] = pipeline.run(image).predictions;
console.log(best.label, best.score);
