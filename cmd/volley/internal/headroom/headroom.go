// Package headroom keeps the collector idle while the heap is small. Else it would run twice
// while the SDKs set themselves up, and a hundred times a second in a run of short episodes.
// It imports nothing, so that it comes before them.
package headroom

// Ballast counts as live heap. Its pages are never touched, so it takes no memory itself.
var Ballast = make([]byte, 12<<20)
