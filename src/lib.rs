//! Stayline.
