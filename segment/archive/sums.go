package archive

import "hash/crc32"

const adlerModulus = 65521

// joinAdler gives the Adler-32 of two texts in a row from the sum of each and the length of the second.
func joinAdler(first, second uint32, secondSize int) uint32 {
	low1, high1, low2, high2 := uint64(first&0xFFFF), uint64(first>>16), uint64(second&0xFFFF), uint64(second>>16)
	// Both low halves start from 1, so the first text adds low1-1 to each step of the second.
	carried := low1 + adlerModulus - 1
	high := high1 + high2 + uint64(secondSize%adlerModulus)*carried
	return uint32(high%adlerModulus<<16 | (carried+low2)%adlerModulus)
}

// joinCRC does the same for CRC-32: following a text with n bytes multiplies its sum by x^(8n).
func joinCRC(first, second uint32, secondSize int) uint32 {
	const xToThe8 = 1 << (31 - 8)
	for power := uint32(xToThe8); secondSize > 0; secondSize, power = secondSize/2, multiply(power, power) {
		if secondSize%2 == 1 {
			first = multiply(first, power)
		}
	}
	return first ^ second
}

// multiply works modulo the CRC's polynomial, with the highest bit standing for x^0.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^crc32.IEEE*(b&1) {
		product ^= b * (a >> 31)
	}
	return product
}
