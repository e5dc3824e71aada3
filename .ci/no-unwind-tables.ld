/* The dist profile aborts on a panic, so nothing reads these. They are a tenth of the binary. */
SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;
