// Package segments has Pinot judge what the segment and rewrite packages read and write. Its tests need the build tag
// "integration" and what integration/tools/pinot-judge needs.
package segments
