import { servePieces } from '../../system/helper.ts';
import * as pieces from './pieces.ts';

servePieces(pieces);
