"""A Chromium page at an iPhone's size, as a device.

chromium  the program, and its thread      hosts   where a page may go
device    the `Device`                     tab     one page, over the DevTools protocol
tree      a read as a `Screen`             page.js what runs in the page
prompts   `alert`, `confirm` and `prompt`  visit   one clean profile, and its log
installed finding the program
"""
