import { Website } from "@spider-rs/spider-rs";
import { peakMemory } from "./report.js";

// Its forms that hand pages and their links to JavaScript drop some when the machine is busy. This one only lists the
// URLs that it visited, which is less work than the other sides do. It has no setting for requests at once.
const site = new Website(process.argv[2]).build();
await site.crawl();
console.log(JSON.stringify({ visited: site.getLinks(), peakMemory: peakMemory() }));
